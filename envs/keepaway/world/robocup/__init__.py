"""What RoboCup rules add to the world: what each player believes, and the server between them."""
