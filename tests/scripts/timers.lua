-- Three ticks and a file request, for Lua with luv and for Neovim.
local uv = vim and vim.loop or require("luv")
local timer, ticks, done = uv.new_timer(), 0, false

timer:start(1, 1, function()
  ticks = ticks + 1
  io.stdout:write("tick ", ticks, "\n")
  if ticks == 3 then
    timer:close()
    uv.fs_access(".", "R", function()
      io.stdout:write("access\n")
      done = true
    end)
  end
end)

if vim then
  vim.wait(20000, function() return done end)
else
  uv.run()
end
