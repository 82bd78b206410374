defmodule Plain.Player do
  @moduledoc """
  One process for each player, with a 100 ms timer to move and a 1 s timer to find its neighbours.
  It encodes each move once, and sends it to every watcher as a message.
  """

  use GenServer

  alias Nearcast.{CoordinateSystem, Wire}

  @type writes :: :at_once | :buffered

  @radius 5000
  @leave_radius 5500
  @zero {0.0, 0.0, 0.0}

  defstruct [:socket, :system, :writes, :cid, :item, :since] ++
              [location: {0.0, 0.0, 90.0}, velocity: @zero, changed: false] ++
              [watchers: [], watched: %{}, unread: "", unsent: []]

  @typep state :: %__MODULE__{}

  @impl true
  @spec init({:gen_tcp.socket(), term(), writes()}) :: {:ok, state()}
  def init({socket, system, writes}),
    do: {:ok, %__MODULE__{socket: socket, system: system, writes: writes}}

  @impl true
  @spec handle_info(term(), state()) :: {:noreply, state()} | {:stop, :normal, state()}
  def handle_info({:news, frame}, %{writes: :buffered} = state),
    do: {:noreply, %{state | unsent: [state.unsent | frame]}}

  def handle_info({:news, frame}, state) do
    :gen_tcp.send(state.socket, [frame | waiting_news()])
    {:noreply, state}
  end

  def handle_info(:move, state) do
    Process.send_after(self(), :move, 100)
    if state.unsent != [], do: :gen_tcp.send(state.socket, state.unsent)

    if state.changed or state.velocity != @zero do
      CoordinateSystem.update_item_from_system(state.system, state.item, position(state))
      tell(state.watchers, move(state))
    end

    {:noreply, %{state | changed: false, unsent: []}}
  end

  def handle_info(:look, state) do
    Process.send_after(self(), :look, 1000)
    kept = Map.take(state.watched, near(state, @leave_radius))
    for {cid, pid} <- state.watched, not is_map_key(kept, cid), do: send(pid, {:unwatch, self()})

    entered =
      for cid <- near(state, @radius),
          not is_map_key(kept, cid),
          {_, pid} <- :ets.lookup(__MODULE__, cid),
          into: %{} do
        send(pid, {:watch, self()})
        {cid, pid}
      end

    {:noreply, %{state | watched: Map.merge(kept, entered)}}
  end

  def handle_info({:watch, watcher}, state) do
    enter = broadcast({:player_enter, %{cid: state.cid, location: vector(position(state))}})
    tell([watcher], enter)
    {:noreply, %{state | watchers: [watcher | state.watchers]}}
  end

  def handle_info({:unwatch, watcher}, state) do
    tell([watcher], leave(state))
    {:noreply, %{state | watchers: List.delete(state.watchers, watcher)}}
  end

  def handle_info({:tcp, _socket, bytes}, state),
    do: {:noreply, read(state.unread <> bytes, state)}

  def handle_info(_closed, state) do
    tell(state.watchers, leave(state))
    if state.item, do: CoordinateSystem.remove_item_from_system(state.system, state.item)
    {:stop, :normal, state}
  end

  defp read(<<size::32, body::binary-size(size), rest::binary>>, state) do
    {:ok, packet} = Wire.decode(body)
    read(rest, act(packet[:payload], packet[:id], state))
  end

  defp read(rest, state), do: %{state | unread: rest}

  defp act({:entity_action, %{action: {:enter_scene, %{cid: cid}}}}, id, state) do
    {:ok, item} = CoordinateSystem.add_item_to_system(state.system, cid, state.location)
    :ets.insert(__MODULE__, {cid, self()})
    answer(state, %{packet_id: id, entered: %{location: vector(state.location)}})
    Process.send_after(self(), :move, :rand.uniform(100))
    Process.send_after(self(), :look, 100 + :rand.uniform(900))
    %{state | cid: cid, item: item, since: now()}
  end

  defp act({:entity_action, %{action: {:movement, movement}}}, id, state) do
    answer(state, %{packet_id: id})
    {location, velocity} = {point(movement[:location]), point(movement[:velocity])}
    %{state | location: location, velocity: velocity, since: now(), changed: true}
  end

  defp act(_other, _id, state), do: state

  defp waiting_news do
    receive do
      {:news, frame} -> [frame | waiting_news()]
    after
      0 -> []
    end
  end

  defp near(%{system: system, item: item}, distance) do
    {:ok, cids} = CoordinateSystem.get_cids_within_distance_from_system(system, item, distance)
    cids
  end

  defp position(state),
    do: CoordinateSystem.calculate_coordinate(state.since, now(), state.location, state.velocity)

  defp move(state) do
    movement = %{location: vector(position(state)), velocity: vector(state.velocity)}
    broadcast({:player_move, %{cid: state.cid, movement: movement}})
  end

  defp leave(state), do: broadcast({:player_leave, %{cid: state.cid || 0}})
  defp broadcast(event), do: Wire.frame(%{payload: {:broadcast, %{event: event}}})
  defp tell(watchers, frame), do: Enum.each(watchers, &send(&1, {:news, frame}))

  defp answer(state, result),
    do: :gen_tcp.send(state.socket, Wire.frame(%{payload: {:result, result}}))

  defp vector({x, y, z}), do: %{x: x, y: y, z: z}
  defp point(vector), do: {vector[:x] || 0.0, vector[:y] || 0.0, vector[:z] || 0.0}
  defp now, do: System.monotonic_time(:millisecond)
end
