defmodule Nearcast.HandlerTest do
  use Nearcast.Test.Case, async: true

  setup do
    scene = start_scene()
    %{scene: scene, port: start_gate(scene, handler: Game)}
  end

  test "join chooses the scene, the place and the traits, and leave gets the last of them", %{
    port: port
  } do
    other = start_scene()
    observer = enter(start_gate(other), unique())
    cid = Game.follow(unique(), scene: other, location: {1, 2, 3}, metadata: "ann")
    client = enter(port, cid, :compact)
    assert_receive {^observer, {:metadata, ^cid, "ann"}}
    TestClient.say(client, "remember")
    Nearcast.teleport(cid, {4, 5, 6})
    TestClient.leave(client)

    assert_receive {:left, ^cid, %{scene: ^other, location: {4.0, 5.0, 6.0}, reason: :left},
                    ["remember"]}
  end

  test "join may refuse, and its mistakes close its own player only", %{port: port} do
    for {join, reason} <- [
          {fn -> {:error, :full} end, "full"},
          {fn -> raise "oops" end, "crashed"},
          {[location: :home], "crashed"},
          {[colour: :red], "crashed"}
        ] do
      {:ok, client} = TestClient.connect(port, token: "#{Game.follow(unique(), join)}")
      assert_receive {^client, {:goodbye, ^reason}}
    end

    pair(port)
  end

  test "a crash saves the last good state, and a hung callback delays nobody else", %{port: port} do
    [{ann, a}, {_, b}] = pair(port)
    TestClient.say(enter(port, unique()), "hang")
    cid = Game.follow(unique())
    client = enter(port, cid)
    for word <- ["good", "crash"], do: TestClient.say(client, word)
    assert_receive {:left, ^cid, %{reason: :crashed}, ["good"]}
    TestClient.move(a, {600, 0, 0})
    assert_receive {^b, {:move, ^ann, _}}, 2000
  end

  test "stopping the gate saves its players", %{scene: scene} do
    gate = start_supervised!({Nearcast.Gate, scene: scene, port: 0, handler: Game}, id: :gate)
    cid = Game.follow(unique())
    client = enter(elem(Nearcast.Gate.address(gate), 1), cid, :compact)
    stop_supervised!(:gate)
    assert_received {:left, ^cid, %{reason: :shutdown, location: {_, _, 90.0}}, _}
    assert_receive {^client, {:goodbye, "shutdown"}}
  end

  test "a watcher hears who enters and leaves its view, across a transfer too", %{port: port} do
    [first, second] = cids(2)
    enter(port, first)
    cid = Game.follow(unique(), watch: true)
    enter(port, cid)
    assert_receive {:view, ^cid, [^first], []}
    client = enter(port, second)
    assert_receive {:view, ^cid, [^second], []}
    TestClient.leave(client)
    assert_receive {:view, ^cid, [], [^second]}
    :ok = Nearcast.transfer(cid, start_scene(), nil)
    assert_receive {:view, ^cid, [], [^first]}
  end

  for dialect <- [:classic, :compact] do
    test "a #{dialect} player is transferred over its connection, or stays", %{
      scene: scene,
      port: port
    } do
      [{ann, a}, {bo, b}] = pair(port, unquote(dialect))
      {other, host} = {start_scene(), unique()}
      enter(start_gate(other), host)
      assert Nearcast.transfer(ann, :nowhere, nil) == {:error, :scene_down}
      assert Nearcast.transfer(ann, other, {2.0e9, 0, 0}) == {:error, :out_of_range}
      eventually(fn -> Nearcast.scene(ann) == {:ok, scene} and TestClient.view(a) == [bo] end)
      assert Nearcast.transfer(ann, other, {7, 8, 9}) == :ok
      assert {Nearcast.scene(ann), Nearcast.position(ann)} == {{:ok, other}, {:ok, {7, 8, 9}}}
      eventually(fn -> {TestClient.view(a), TestClient.view(b)} == {[host], []} end)
      send(Nearcast.whereis(ann), fn -> Nearcast.transfer(ann, scene, nil) end)
      eventually(fn -> {TestClient.view(a), TestClient.view(b)} == {[bo], [ann]} end)
      TestClient.move(a, {0, 600, 0})
      assert_receive {^b, {:move, ^ann, {_, 600.0, _}}}
    end
  end

  test "an NPC with a process has a view on request, outlives its scene, and leaves with it", %{
    scene: scene,
    port: port
  } do
    {cid, npc} = {unique(), -unique()}
    client = enter(port, cid)

    item =
      start_supervised!({Nearcast.AoiItem, scene: scene, cid: npc, watch: true, notify: self()},
        restart: :temporary
      )

    assert_receive {:nearcast, {:view, ^npc, [^cid], []}}
    :ok = Nearcast.move_to(npc, {300, 0, 90}, 10_000)
    assert_receive {:nearcast, {:arrived, ^npc}}
    stop_supervised!({Nearcast.Scene, scene})
    start_scene(name: scene)
    assert_receive {^client, {:enter, ^npc, {300.0, _, 90.0}}}
    Process.exit(item, :kill)
    eventually(fn -> TestClient.view(client) == [] end)
  end

  test "a scene's children start afresh with it, and their zones go with them" do
    {scene, test} = {:"scene#{unique()}", self()}

    director = fn ->
      send(test, {:zone, Nearcast.add_zone(scene, :pit, {:sphere, {0, 0, 0}, 5}), self()})
      Process.sleep(:infinity)
    end

    start_scene(name: scene, children: [{Task, director}])
    assert_receive {:zone, :ok, first}
    Process.exit(Nearcast.Scene.whereis(scene), :kill)
    assert_receive {:zone, :ok, second}
    refute Process.alive?(first)
    Process.exit(second, :kill)
    await_ticks(scene)
    assert Nearcast.remove_zone(scene, :pit) == {:error, :not_found}
  end

  test "a late tick is skipped, not queued", %{scene: scene} do
    ticker = Nearcast.Scene.whereis(scene)
    :sys.suspend(ticker)
    before = :sys.get_state(ticker).stats
    await_ticks(start_scene(), 20)
    assert Process.info(ticker, :messages) == {:messages, [:tick]}
    :sys.resume(ticker)
    assert elem(Nearcast.stats(scene), 1).skipped_ticks >= before.skipped_ticks + 15
  end
end
