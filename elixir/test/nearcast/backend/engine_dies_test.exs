defmodule Nearcast.EngineDiesTest do
  use Nearcast.Test.Case

  alias Nearcast.CoordinateSystem

  defp kill_ports do
    for port <- Port.list(),
        "#{Port.info(port)[:name]}" =~ "nearcast-port",
        do: Program.signal(Program.os_pid(port), "KILL")
  end

  defp play_through(backend, kill, revive) do
    scene = start_scene(backend: backend)
    port = start_gate(scene)
    [{ann, a}, {bo, b}] = pair(port)
    quitter = enter(port, unique(), :compact)
    {:ok, system} = CoordinateSystem.new_system(1, 1, backend: backend)
    {:ok, item} = CoordinateSystem.add_item_to_system(system, 1, {0, 0, 0})
    :ok = Nearcast.teleport(ann, {700, 0, 90})
    await_ticks(scene, 110)

    kill.()
    TestClient.leave(quitter)
    assert CoordinateSystem.count_items(system) == {:error, :backend_down}
    assert_receive {^b, {:leave, ^ann}}
    revive.()

    assert_receive {^b, {:enter, ^ann, {700.0, _, 90.0}}}
    eventually(fn -> {TestClient.view(a), TestClient.view(b)} == {[bo], [ann]} end)
    {:ok, fresh} = CoordinateSystem.new_system(1, 1, backend: backend)
    {:ok, _same_index} = CoordinateSystem.add_item_to_system(fresh, 1, {0, 0, 0})
    assert CoordinateSystem.get_coordinate(fresh, item) == {:error, :foreign_item}
    assert {:error, _} = CoordinateSystem.get_coordinate(system, item)
  end

  test "a game outlives its port" do
    play_through(:port, &kill_ports/0, fn -> :ok end)
  end

  test "a game outlives its node" do
    {node, program} = Program.start_node()

    play_through({:node, node}, fn -> Program.signal(Program.os_pid(program), "KILL") end, fn ->
      Program.start_node(node)
    end)
  end
end
