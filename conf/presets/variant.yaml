# What a variant has unless it says otherwise.
scorer: { name: objective }
map: { name: grid }
