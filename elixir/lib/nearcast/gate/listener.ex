defmodule Nearcast.Gate.Listener do
  @moduledoc false
  # Owns the listening socket, and admits connections up to the gate's limits.

  use GenServer

  alias Nearcast.Gate.{Acceptor, Connection}

  @type state :: %{
          gate: map(),
          socket: :gen_tcp.socket(),
          address: {:inet.ip_address(), :inet.port_number()},
          connections: %{pid() => term()},
          counts: %{term() => pos_integer()}
        }

  @per_remote_address 256

  @spec start_link(map()) :: GenServer.on_start()
  def start_link(gate), do: GenServer.start_link(__MODULE__, gate)

  @spec loopback?(:inet.ip_address()) :: boolean()
  def loopback?(ip), do: match?({127, _, _, _}, ip) or ip == {0, 0, 0, 0, 0, 0, 0, 1}

  @impl true
  @spec init(map()) :: {:ok, state()} | {:stop, term()}
  def init(gate) do
    case :gen_tcp.listen(gate.port, socket_options(gate)) do
      {:ok, socket} ->
        {:ok, address} = :inet.sockname(socket)
        :pg.join(Nearcast.Groups, :listeners, self())
        Acceptor.start_link(socket)
        {:ok, %{gate: gate, socket: socket, address: address, connections: %{}, counts: %{}}}

      {:error, reason} ->
        {:stop, {:cannot_listen, {gate.ip, gate.port}, reason}}
    end
  end

  @impl true
  @spec handle_call(term(), GenServer.from(), state()) :: {:reply, term(), state()}
  def handle_call(:address, _from, state), do: {:reply, state.address, state}

  def handle_call({:admit, ip}, _from, %{gate: gate} = state) do
    ip = unmapped(ip)
    origin = with {a, b, c, d, _, _, _, _} <- ip, do: [a, b, c, d]

    cond do
      map_size(state.connections) >= gate.max_connections ->
        {:reply, refuse(gate, :gate_full), state}

      Map.get(state.counts, origin, 0) >= per_address(gate, ip) ->
        {:reply, refuse(gate, :too_many_from_address), state}

      true ->
        supervisor = Nearcast.Gate.part(gate, :connections)
        {:ok, connection} = DynamicSupervisor.start_child(supervisor, {Connection, {gate, ip}})
        Process.monitor(connection)
        state = update_in(state.counts[origin], &((&1 || 0) + 1))
        {:reply, {:ok, connection}, put_in(state.connections[connection], origin)}
    end
  end

  def handle_call(:drain, _from, state) do
    :gen_tcp.close(state.socket)
    Enum.each(Map.keys(state.connections), &send(&1, :drain))
    {:reply, state.gate, state}
  end

  @impl true
  @spec handle_info(term(), state()) :: {:noreply, state()}
  def handle_info({:DOWN, _monitor, :process, connection, _reason}, state) do
    {origin, state} = pop_in(state.connections[connection])

    {_, state} =
      get_and_update_in(state.counts[origin], &if(&1 == 1, do: :pop, else: {&1, &1 - 1}))

    {:noreply, state}
  end

  defp refuse(gate, cause) do
    Nearcast.Stats.closed(gate.scene, cause, nil)
    Nearcast.Log.write(:warning, cause, nil, "a connection was turned away: #{cause}")
    :refused
  end

  defp per_address(gate, ip) do
    gate.max_connections_per_address ||
      if(loopback?(ip), do: gate.max_connections, else: @per_remote_address)
  end

  defp unmapped({0, 0, 0, 0, 0, 0xFFFF, _, _} = ip), do: :inet.ipv4_mapped_ipv6_address(ip)
  defp unmapped(ip), do: ip

  # A send never waits: past the high watermark it fails, and the connection is closed.
  defp socket_options(gate) do
    [
      :binary,
      ip: gate.ip,
      active: false,
      reuseaddr: true,
      nodelay: true,
      backlog: 4096,
      buffer: 2048,
      high_watermark: gate.max_queued_bytes,
      send_timeout: 0
    ]
  end
end
