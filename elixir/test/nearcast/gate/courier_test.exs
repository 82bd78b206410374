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

  test "a connection that has no courier gets its frames as messages", context do
    Courier.dismiss(context.courier)
    Courier.deliver([{self(), 1, "a"}])
    assert_receive {:deliver, 1, "a"}
    assert :inet.getstat(context.socket, [:send_cnt]) == {:ok, [send_cnt: 0]}
  end
end
