"""What RoboCup rules add to the world: players' beliefs, and commands sent to a server."""
