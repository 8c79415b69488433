"""Draw the sea surface that basin wrote: python draw.py surface.txt surface.png"""

import argparse

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

WIDTH_KM = 400


def draw(heights, mask):
    """A map of the surface, with land in grey."""
    sea = np.ma.masked_where(mask == 0, heights)
    reach = np.abs(sea).max()
    figure = Figure(figsize=(6.0, 4.4), layout="constrained")
    axes = figure.subplots()
    box = {"origin": "lower", "extent": (0, WIDTH_KM, 0, WIDTH_KM)}
    colours = colormaps["RdBu_r"].with_extremes(bad="0.45")
    image = axes.imshow(sea, cmap=colours, vmin=-reach, vmax=reach, **box)
    axes.contour(sea, levels=16, colors="black", linewidths=0.3, **box)
    axes.set(title="basin: the sea surface", xlabel="km east", ylabel="km north")
    figure.colorbar(image, label="metres above the mean level")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("surface", help="the FILE that basin was given")
    parser.add_argument("picture", help="where to save the picture")
    arguments = parser.parse_args()
    try:
        draw(*np.split(np.loadtxt(arguments.surface), 2)).savefig(arguments.picture, dpi=100)
    except (OSError, ValueError) as error:
        parser.exit(1, f"draw.py: {error}\n")


if __name__ == "__main__":
    main()
