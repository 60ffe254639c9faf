# Set env.id to a Gymnasium id, such as CartPole-v1.
kind: gym
