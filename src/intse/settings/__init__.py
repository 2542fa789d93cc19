"""Every setting, the default recipe, and the one function that combines them with the user's choices."""

from intse.settings.groups import (
    FIELDS,
    LIMITS,
    MAX_DIMENSION,
    MAX_TOP,
    Architecture,
    Settings,
    checked,
    read_config,
)

__all__ = [
    "FIELDS",
    "LIMITS",
    "MAX_DIMENSION",
    "MAX_TOP",
    "Architecture",
    "Settings",
    "checked",
    "read_config",
]
