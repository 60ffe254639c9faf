# Defaults on Keep-away: Tables 5 and 6 of Breytenbach's thesis (2024).
run:
  population: 150
  generations: 270
  episodes: 10
algorithm:
  hyperneat: &table_6
    species: 10
    species_size: 30
    threshold: 3.0
    add_link: 0.05
    add_node: 0.05
  neat: *table_6
scorer:
  novelty: { archive_size: 1000 }
  hybrid: { archive_size: 1000 }
  local_competition: { archive_size: 1000 }
