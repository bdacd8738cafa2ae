"""The schedd's deputy, which reads inputs and writes outputs and logs as their owner."""
