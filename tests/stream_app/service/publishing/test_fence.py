from stream_app.kafka.topics import Topology
from stream_app.service.publishing.fence import Command, Fence


def test_a_thawed_writer_cannot_undo_a_newer_one(stepped):
    fence = Fence(stepped.connection, stepped.settings, Topology(1, {"ratings": "one"}))

    def put(claim, value):
        return [(claim, [Command("HSET", "grades", ["s", value])])]

    async def scenario():
        [old] = await fence.read(["default"])
        assert not await fence.write(put(old, 1), {"ratings": 1})
        [new] = await fence.read(["default"])
        assert not await fence.write(put(new, 2), {"ratings": 2})
        assert await fence.write(put(old, 3) + put(old, 4), {"ratings": 1}) == {"default"}

    stepped.run(scenario())
    assert stepped.grades() == {"s": 2}
