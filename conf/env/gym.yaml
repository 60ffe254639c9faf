# Needs env.id=, such as CartPole-v1.
kind: gym
