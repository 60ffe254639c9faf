# Needs env.id=module:function, env.size= and env.bounds=[low,high].
kind: vector
