"""Loads and reads PSyclone's configuration, which holds our options too."""

import configparser
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from psyclone.configuration import Config, ConfigurationError
from psyclone.errors import PSycloneError

from psyclone_opencl.errors import Error, OptionError
from psyclone_opencl.options import Options, checked, parsed
from psyclone_opencl.source.reading import read_text

_SECTION = "opencl"


@dataclass(frozen=True)
class PsycloneSettings:
    """PSyclone's own settings that change the code that we generate."""

    distributed: bool
    devices_per_node: int
    debug: bool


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


def ensure_config() -> None:
    """Load the file that PSyclone would find, unless a configuration is loaded already."""
    if not Config.has_config_been_initialised():
        load_config(None)


def default_config_file() -> Path | None:
    """The file that PSyclone would load, if there is one."""
    try:
        return Path(Config.find_file())
    except ConfigurationError:
        return None


def psyclone_settings() -> PsycloneSettings:
    config = Config.get()
    debug = config.api_conf("gocean").debug_mode
    return PsycloneSettings(config.distributed_memory, config.ocl_devices_per_node or 1, debug)


def kernel_output_folder() -> Path:
    """The folder of `psyclone -okern`."""
    return Path(Config.get().kernel_output_dir or ".")


def resolve_options(given: Mapping[str, object], **defaults: object) -> Options:
    """Combine `given`, the configuration's [opencl] section and `defaults`, in that priority."""
    chosen = checked(given)
    return Options(**{**checked(defaults), **parsed(*_section()), **chosen})


def _section() -> tuple[dict[str, str], str]:
    """The text of each option in the configuration, and where that is, for messages."""
    config = Config.get()
    # PSyclone has no accessor for a plugin's section; its parser also holds --config-opts.
    parser: configparser.ConfigParser | None = config._config
    if parser is None or not parser.has_section(_SECTION):
        return {}, ""
    lines = parser.items(_SECTION, raw=True)
    texts = {name: text for name, text in lines if name not in parser.defaults()}
    return texts, f"{config.filename}: [{_SECTION}]: "
