-- Leaves a timer running, for Lua with luv.
local uv = require("luv")

uv.new_timer():start(60000, 0, function() end)
uv.run()
