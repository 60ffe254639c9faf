"""NEAT's genomes, species and reproduction, which `neat` and `hyperneat` share. It is no plugin."""
