"""Three ticks and an echo on loopback, on uvloop."""

import asyncio

import uvloop


async def echo(reader, writer):
    writer.write(await reader.readline())
    writer.close()


async def main():
    for tick in (1, 2, 3):
        await asyncio.sleep(0.005)
        print("tick", tick, flush=True)
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(b"echo\n")
        print((await reader.readline()).decode(), end="", flush=True)
        writer.close()


uvloop.install()
asyncio.run(main())
