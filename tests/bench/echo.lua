-- wrk speaks only HTTP. A request that is itself a response makes an echo server look like one.
local message = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"

function init()
  wrk.format = function() return message end
end
