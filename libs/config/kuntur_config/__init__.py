"""HTCondor's configuration language, and the macro engine that submit files and transforms share.

`kuntur_config.checks` finds mistakes in a configuration; `kuntur_config.templates` has the text of
the templates. `macros` and `statements` are the engine.
"""

from kuntur_config.config import Config
from kuntur_config.loading import load_config, load_files

__all__ = ["Config", "load_config", "load_files"]
