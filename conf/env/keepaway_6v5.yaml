kind: keepaway
keepers: 6
takers: 5
