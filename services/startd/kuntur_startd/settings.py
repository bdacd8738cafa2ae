"""What `kuntur config check` can say of a startd's knobs on any machine, running nothing."""

from kuntur_config import Config
from kuntur_startd.devices import read_variables
from kuntur_startd.inventory import declarations
from kuntur_startd.layout import read_types
from kuntur_startd.scripts import read_scripts


def check(config: Config) -> None:
    """Raises InputError. Whether the slots fit is known only where they are to be."""
    resources = [declaration.resource for declaration in declarations(config)]
    read_types(config, resources)
    for resource in resources:
        read_variables(resource, config)
    read_scripts(config)
