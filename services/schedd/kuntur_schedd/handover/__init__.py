"""Jobs that a router sends elsewhere: the schedd's side of `kuntur_proto.handover`."""
