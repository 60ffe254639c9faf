kind: keepaway
keepers: 3
takers: 2
