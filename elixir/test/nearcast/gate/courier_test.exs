defmodule Nearcast.Gate.CourierTest do
  # Not async: it holds up a courier that all connections share.
  use Nearcast.Test.Case

  alias Nearcast.Gate.{Courier, Transport}

  setup do
    {:ok, listening} = :gen_tcp.listen(0, ip: {127, 0, 0, 1}, active: false)
    client = Raw.connect(elem(:inet.port(listening), 1))
    {:ok, socket} = :gen_tcp.accept(listening)
    %{client: client, socket: socket, courier: Courier.hire(socket, {Transport.Tcp, socket})}
  end

  test "ticks that wait go out as one write for each seat, and an older seat's are dropped",
       context do
    :sys.suspend(context.courier)

    for {seat, bytes} <- [{1, "a"}, {1, "b"}, {2, "c"}, {2, "d"}, {1, "stale"}, {2, "e"}],
        do: Courier.deliver([{self(), seat, bytes}])

    :sys.resume(context.courier)
    assert :gen_tcp.recv(context.client, 5, 5000) == {:ok, "abcde"}
    Courier.dismiss(context.courier)
    assert :inet.getstat(context.socket, [:send_cnt]) == {:ok, [send_cnt: 3]}
  end

  test "classic frames wait for their seat, and every one written is noted", context do
    %{courier: courier, client: client} = context
    notes = for cid <- 1..100, do: {0, [cid], []}
    for note <- notes, do: Courier.deliver([{self(), 1, {"a", [note]}}])
    assert Courier.recall(courier) == []
    :ok = :gen_tcp.send(context.socket, "entered")
    Courier.release(courier, 1)
    for note <- notes, do: Courier.deliver([{self(), 1, {"b", [note]}}])
    Courier.deliver([{self(), 2, {"next", [{1, [], []}]}}])
    assert Courier.recall(courier) == Enum.reverse(notes ++ notes)

    Courier.deliver([{self(), 1, {"late", [{0, [], [1]}]}}])
    :ok = :gen_tcp.send(context.socket, "undo")
    Courier.release(courier, 2)
    assert Courier.recall(courier) == [{1, [], []}]
    expected = "entered" <> String.duplicate("a", 100) <> String.duplicate("b", 100) <> "undonext"
    assert :gen_tcp.recv(client, byte_size(expected), 5000) == {:ok, expected}
  end

  test "a connection that has no courier gets its frames as messages", context do
    Courier.dismiss(context.courier)
    Courier.deliver([{self(), 1, "a"}])
    assert_receive {:deliver, 1, "a"}
    assert :inet.getstat(context.socket, [:send_cnt]) == {:ok, [send_cnt: 0]}
  end
end
