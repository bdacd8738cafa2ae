"""The jobs that routers place here as copies: the schedd's side of `kuntur_proto.copies`."""
