# Needs env.id=module:function, env.inputs= and env.outputs=.
kind: problem
