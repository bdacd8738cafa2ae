"""The back end for another Kuntur schedd, or the same: `kuntur SCHEDD [POOL]`."""
