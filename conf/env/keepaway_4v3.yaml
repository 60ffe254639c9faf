kind: keepaway
keepers: 4
takers: 3
