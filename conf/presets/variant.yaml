# The scorer and the map of any variant that does not name its own.
scorer: { name: objective }
map: { name: grid }
