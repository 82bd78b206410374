defmodule Nearcast.Gate.ClassicTest do
  use Nearcast.Test.Case, async: true

  alias Nearcast.Wire

  setup do
    scene = start_scene()
    %{scene: scene, port: start_gate(scene)}
  end

  defp error(socket, bytes) do
    assert {:result, %{status_code: 1, reason: reason} = result} = Raw.ask(socket, bytes)
    {result[:packet_id], reason}
  end

  test "the spawn location comes before any broadcast, and a second EnterScene is an error", %{
    port: port
  } do
    first = unique()
    enter(port, first)
    socket = Raw.connect(port)

    assert Raw.ask(socket, Raw.enter_scene(7, unique())) ==
             {:result, %{packet_id: 7, entered: %{location: %{x: 0, y: 0, z: 90}}}}

    assert {:broadcast, %{event: {:player_enter, %{cid: ^first}}}} = Raw.next(socket)
    assert error(socket, Raw.enter_scene(8, unique())) == {8, "already_entered"}
  end

  test "every Movement is answered once, in order", %{port: port} do
    socket = Raw.enter(port, unique())

    :gen_tcp.send(
      socket,
      for(id <- 2..2500, do: Raw.movement(id, velocity: {rem(id, 600), 0, 0}))
    )

    for id <- 2..2500, do: assert(Raw.next(socket) == {:result, %{packet_id: id}})
    assert Raw.ask(socket, Raw.heartbeat("last")) == {:heartbeat, %{timestamp: "last"}}
  end

  test "a Movement against the rules gets an error and the true state", %{port: port} do
    cid = unique()
    socket = Raw.enter(port, cid)
    assert error(socket, Raw.movement(2, velocity: {500, 500, 0})) == {2, "too_fast"}

    assert {:broadcast, %{event: {:player_move, %{cid: ^cid, movement: movement}}}} =
             Raw.next(socket)

    assert movement == %{location: %{z: 90}, velocity: %{}}
  end

  test "bad input gets an error, and the connection stays open", %{port: port} do
    socket = Raw.connect(port)
    assert error(socket, Raw.movement(1, [])) == {1, "not_entered"}
    assert error(socket, Wire.with_length(<<8, 2, 66, 0>>)) == {2, "unknown_payload"}
    assert {:result, %{entered: _}} = Raw.ask(socket, Raw.enter_scene(3, unique()))

    for bits <- [0x7FC00000, 0x7F800000, 0xFF800000],
        field <- [:location, :velocity, :acceleration] do
      bytes =
        String.replace(
          Raw.movement(4, [{field, {1.5, 0, 0}}]),
          <<1.5::little-float-32>>,
          <<bits::little-32>>
        )

      assert error(socket, bytes) == {4, "not_finite"}
    end

    assert error(socket, Raw.movement(5, location: {2.0e9, 0, 0})) == {5, "out_of_range"}
    assert error(socket, Wire.with_length(<<8, 6, 66, 0>>)) == {6, "unknown_payload"}

    assert error(socket, Wire.frame(%{id: 7, payload: {:entity_action, %{}}})) ==
             {7, "unknown_payload"}

    assert error(socket, Wire.frame(%{id: 8, payload: {:result, %{}}})) == {8, "unknown_payload"}
    assert error(socket, <<0::32>>) == {nil, "unknown_payload"}
    assert Raw.ask(socket, Raw.movement(9, [])) == {:result, %{packet_id: 9}}
  end

  test "the first TimeSync of each pair is answered", %{port: port} do
    socket = Raw.enter(port, unique())
    sync = Wire.frame(%{payload: {:time_sync, %{}}})

    for _ <- 1..2 do
      assert Raw.ask(socket, sync) == {:time_sync, %{}}
      assert Raw.ask(socket, [sync, Raw.heartbeat("next")]) == {:heartbeat, %{timestamp: "next"}}
    end
  end

  test "bytes that are no Packet, or a length past the limit, close that connection alone", %{
    port: port,
    scene: scene
  } do
    bystander = enter(port, unique())

    for bytes <- [
          Wire.with_length(<<255, 255, 255>>),
          Wire.with_length(<<34, 2, 18, 9>>),
          <<65_537::32>>,
          <<0xFFFFFFFF::32>>,
          "GET / HTTP/1.1\r\n"
        ] do
      cid = unique()
      socket = Raw.enter(port, cid)
      assert {:broadcast, _} = Raw.next(socket)
      assert Raw.ask(socket, bytes) == :closed
      assert_receive {^bystander, {:leave, ^cid}}
    end

    assert closures(scene) == %{malformed: 2, too_large: 3}
    text = String.duplicate("x", 65_528)
    assert byte_size(Raw.heartbeat(text)) == 4 + 65_536
    assert Raw.ask(Raw.connect(port), Raw.heartbeat(text)) == {:heartbeat, %{timestamp: text}}
  end

  test "frames may be split at any byte", %{port: port} do
    script = fn -> Raw.heartbeat("a") <> Raw.enter_scene(1, unique()) <> Raw.movement(2, []) end

    for at <- 1..(byte_size(script.()) - 1) do
      {socket, {front, back}} = {Raw.connect(port), :erlang.split_binary(script.(), at)}
      :gen_tcp.send(socket, front)
      # Another connection's round trip lets the first part be read by itself.
      Raw.ask(Raw.connect(port), Raw.heartbeat("pause"))
      :gen_tcp.send(socket, back)

      heard =
        Stream.repeatedly(fn -> Raw.next(socket) end)
        |> Stream.reject(&match?({:broadcast, _}, &1))
        |> Enum.take(3)

      assert [{:heartbeat, _}, {:result, %{packet_id: 1}}, {:result, %{packet_id: 2}}] = heard
      :gen_tcp.close(socket)
    end
  end

  test "what a lost scene leaves unanswered is answered with an error", %{
    port: port,
    scene: scene
  } do
    cid = unique()
    socket = Raw.enter(port, cid)
    :sys.suspend(Nearcast.Scene.whereis(scene))
    assert {:heartbeat, _} = Raw.ask(socket, [Raw.movement(2, []), Raw.heartbeat("sent")])
    Process.exit(Nearcast.Scene.whereis(scene), :kill)
    assert Raw.next(socket) == {:result, %{packet_id: 2, status_code: 1, reason: "scene_changed"}}
    assert {:broadcast, %{event: {:player_move, %{cid: ^cid}}}} = Raw.next(socket)
    assert Raw.ask(socket, Raw.movement(3, [])) == {:result, %{packet_id: 3}}
  end

  test "a Hello of another version gets a clear refusal", %{port: port} do
    socket = Raw.connect(port)

    assert {:goodbye, %{reason: "unknown_version: this server speaks version 1"}} =
             Raw.ask(socket, Wire.frame(%{payload: {:hello, %{version: 2}}}))

    assert Raw.next(socket) == :closed
  end
end
