"""What a finished folder may take the place of."""

from papar_flows.base.errors import ConfigError
from papar_flows.outputs import generations, manifest
from papar_flows.storage.location import Location


def check_output(output: Location, force: bool, flag: str = "--force") -> bool:
    """Raise unless the output may be written. Returns whether it replaces an earlier one."""
    if store := generations.store_around(output):
        raise ConfigError(
            f"{output}: only a refresh writes among the generations of {store}; name another output"
        )
    output.require_writable()
    try:
        names = set(output.names())
    except FileNotFoundError:
        return False
    except NotADirectoryError:
        raise ConfigError(
            f"{output}: a file is in the way of the output, which is a folder"
        ) from None
    except OSError as error:
        raise ConfigError(f"{output}: {error.strerror}") from None
    if not names:
        return False
    earlier = manifest.find(output)
    if earlier is None:
        raise ConfigError(f"{output}: the output folder is not empty, and is not an earlier output")
    if not force:
        raise ConfigError(
            f"{output}: the output folder is not empty; {flag} replaces this earlier output"
        )
    if foreign := sorted(set(output.walk()) - {*manifest.MANIFEST_NAMES, *earlier.files()}):
        raise ConfigError(
            f"{output / foreign[0]}: this is not part of the earlier output; move it first"
        )
    return True
