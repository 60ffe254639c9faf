kind: keepaway
keepers: 5
takers: 4
