"""Loads PSyclone's configuration, however the file was saved."""

import configparser
import tempfile
from pathlib import Path

from psyclone.configuration import Config
from psyclone.errors import PSycloneError

from psyclone_opencl.errors import Error, OptionError
from psyclone_opencl.source.reading import read_text


def load_config(path: Path | None) -> None:
    """Load `path`, or else the file that PSyclone would find."""
    config = Config.get(do_not_load_file=True)
    with tempfile.TemporaryDirectory() as folder:
        # PSyclone opens the file itself, in the locale's encoding, so it is given plain ASCII.
        copy = Path(folder, "psyclone.cfg")
        try:
            path = path or Path(Config.find_file())
            copy.write_text(read_text(path), "ascii", "replace")
            config.load(str(copy))
            config.api_conf("gocean")
        except (Error, PSycloneError, configparser.Error, KeyError, ValueError) as error:
            reason = str(getattr(error, "value", error)).replace(str(copy), str(path))
            raise OptionError(f"cannot use the configuration {path}: {reason}") from error
    config._config_file = str(path)
