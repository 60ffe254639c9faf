# Keep-away in which every player of one team decides, by a policy that they share.
kind: keepaway_team
