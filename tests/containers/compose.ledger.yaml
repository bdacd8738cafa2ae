# Where the tests' jobs write down their own starts and ends. Kuntur knows nothing of it.
services:
  startd:
    volumes: ["./ledger:/ledger:z"]
