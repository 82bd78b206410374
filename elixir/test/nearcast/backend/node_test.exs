defmodule Nearcast.NodeTest do
  use Nearcast.Test.Case, async: true

  alias Nearcast.CoordinateSystem

  defp call(node, function, args), do: :gen_server.call({:nearcast, node}, {function, args})

  defp dist_port(node) do
    {:port, port, _} =
      :erl_epmd.port_please(hd(:string.split(~c"#{node}", ~c"@")), {127, 0, 0, 1})

    port
  end

  test "it is a hidden node that answers pings and calls" do
    {node, _} = Program.start_node()
    assert :net_adm.ping(node) == :pong
    assert node in Node.list(:hidden)

    assert :gen_server.call(
             {:nearcast, node},
             {:calculate_coordinate, [0, 500, {0, 0, 0}, {2, 0, 0}]},
             :infinity
           ) == {1.0, 0.0, 0.0}

    request = :gen_server.send_request({:nearcast, node}, {:count_handles, []})
    assert :gen_server.wait_response(request, 5000) == {:reply, {:ok, 0}}
    assert :gen_server.call({:nearcast, node}, :hello) == {:error, :bad_request}

    assert call(node, :count_items, Enum.reduce(1..100_000, [], fn _, inner -> [inner] end)) ==
             {:error, :too_deep}

    assert call(node, :count_items, [<<0::320_000_000>>]) == {:error, :too_large}
    assert {:noproc, _} = catch_exit(:gen_server.call({:nobody, node}, :hello))
    assert :net_adm.ping(node) == :pong
  end

  test "a handle works from any node, and is freed with its owner or its owner's node" do
    {node, _} = Program.start_node()
    {:ok, _} = Task.await(Task.async(fn -> call(node, :new_system, [1, 1]) end))
    {:ok, system} = CoordinateSystem.new_system(1, 1, backend: {:node, node})
    peer = Cluster.start_peer()

    assert {:ok, _item} =
             Cluster.call(peer, CoordinateSystem, :add_item_to_system, [system, 1, {0, 0, 0}])

    assert CoordinateSystem.count_items(system) == {:ok, 1}
    Cluster.start_child(peer, {Nearcast.Scene, name: :town, backend: {:node, node}})
    eventually(fn -> call(node, :count_handles, []) == {:ok, 2} end)
    Cluster.kill(peer)
    eventually(fn -> call(node, :count_handles, []) == {:ok, 1} end)
  end

  test "its ticks keep an idle link up" do
    {node, _} = Program.start_node()
    peer = Cluster.start_peer([], ~w(-kernel net_ticktime 4))

    watch =
      "Node.ping(node); Node.monitor(node, true); receive do {:nodedown, _} -> :down after 7000 -> :up end"

    assert {:up, _} = Cluster.call(peer, Code, :eval_string, [watch, [node: node]])
  end

  test "a wrong cookie is refused, and neither cookie is logged" do
    {node, program} = Program.start_node(Cluster.name("space"), "another cookie")
    assert :net_adm.ping(node) == :pang
    [line] = Program.await_line(program, ~r/.*refused.*/)
    refute line =~ "another cookie" or line =~ "#{Node.get_cookie()}"
  end

  test "peers that stall in the handshake block nobody" do
    {node, _} = Program.start_node()
    for _ <- 1..100, do: node |> dist_port() |> Raw.connect() |> :gen_tcp.send(<<0, 50, ?N>>)
    assert :net_adm.ping(node) == :pong
  end

  test "it listens on the address of its name only" do
    {node, _} = Program.start_node()
    port = node |> dist_port() |> Integer.to_string(16) |> String.pad_leading(4, "0")

    assert [[_, "0100007F"]] =
             Regex.scan(~r/(\w{8}):#{port} 0+:0000 0A/, File.read!("/proc/net/tcp"))
  end

  test "a missing cookie and a name in use are named" do
    {node, _} = Program.start_node()

    run =
      &System.cmd(Program.engine(), ["--name", "#{node}", "--cookie-file", &1],
        stderr_to_stdout: true
      )

    assert {"nearcast-port: cannot read the cookie from /nowhere" <> _, 1} = run.("/nowhere")
    assert {"nearcast-port: epmd refused the name" <> _, 1} = run.(Program.cookie_file("x"))
  end
end
