defmodule Nearcast.Gate.Courier do
  @moduledoc false
  # Writes a tick's compact frames to many sockets. There is one for each scheduler.
  #
  # Waking a connection's own process for each frame costs about as much again as all the rest
  # that the VM does for a player. A courier that has fallen behind joins the waiting ticks into
  # one write per client, so an overloaded node answers later but queues no more.

  use GenServer

  alias Nearcast.Gate.Transport

  @typedoc "A connection, the number of its seat, and what a scene has for it."
  @type frame :: {pid(), pos_integer(), iodata()}

  @spec child_spec(term()) :: Supervisor.child_spec()
  def child_spec(_) do
    courier = %{id: __MODULE__, start: {GenServer, :start_link, [__MODULE__, nil]}}
    PartitionSupervisor.child_spec(child_spec: courier, name: __MODULE__)
  end

  @doc """
  Has the caller's frames written for it, and monitors the courier that will. A connection that
  has not asked for this gets them as messages.
  """
  @spec hire(:gen_tcp.socket(), Transport.t()) :: pid()
  def hire(socket, transport) do
    courier = GenServer.whereis(name(index(self(), count())))
    Process.monitor(courier)
    GenServer.call(courier, {:hire, socket, transport}, :infinity)
    courier
  end

  @doc "When it returns, the courier will write no more for the caller."
  @spec dismiss(pid()) :: :ok
  def dismiss(courier) do
    GenServer.call(courier, :dismiss, :infinity)
  catch
    :exit, _gone -> :ok
  end

  @spec deliver([frame()]) :: :ok
  def deliver(frames) do
    count = count()

    frames
    |> Enum.group_by(&index(elem(&1, 0), count))
    |> Enum.each(fn {index, frames} -> GenServer.cast(name(index), {:frames, frames}) end)
  end

  # The process dictionary maps a connection to its socket, its transport and its latest seat. A
  # map of thousands would cost several cache misses for each frame.
  @impl true
  @spec init(nil) :: {:ok, nil}
  def init(nil), do: {:ok, nil}

  @impl true
  @spec handle_call(term(), GenServer.from(), nil) :: {:reply, :ok, nil}
  def handle_call({:hire, socket, transport}, {connection, _}, nil) do
    Process.monitor(connection)
    Process.put(connection, {socket, transport, 0})
    {:reply, :ok, nil}
  end

  def handle_call(:dismiss, {connection, _}, nil) do
    Process.delete(connection)
    {:reply, :ok, nil}
  end

  @impl true
  @spec handle_cast({:frames, [frame()]}, nil) :: {:noreply, nil}
  def handle_cast({:frames, frames}, nil) do
    case backlog() do
      [] -> write(frames)
      later -> write(List.keysort(frames ++ later, 0))
    end

    {:noreply, nil}
  end

  @impl true
  @spec handle_info(term(), nil) :: {:noreply, nil}
  def handle_info({:DOWN, _monitor, :process, connection, _reason}, nil) do
    Process.delete(connection)
    {:noreply, nil}
  end

  def handle_info(_late_reply_from_a_socket, nil), do: {:noreply, nil}

  defp backlog do
    receive do
      {:"$gen_cast", {:frames, frames}} -> frames ++ backlog()
    after
      0 -> []
    end
  end

  defp write([]), do: :ok

  defp write([{connection, seat, first}, {connection, seat, second} | frames]),
    do: write([{connection, seat, [first, second]} | frames])

  defp write([{connection, seat, bytes} | frames]) do
    case Process.get(connection) do
      nil ->
        send(connection, {:deliver, seat, bytes})

      # A seat's first frame has the client forget all, so nothing older may follow it.
      {socket, transport, latest} when seat >= latest ->
        if seat > latest, do: Process.put(connection, {socket, transport, seat})
        with {:error, cause} <- Transport.write(transport, bytes), do: fail(connection, cause)

      _earlier_seat ->
        nil
    end

    write(frames)
  end

  defp fail(connection, cause) do
    {socket, _transport, _seat} = Process.delete(connection)
    send(connection, {:close, if(cause == :timeout, do: :too_slow, else: :dropped)})
    # A full socket suspends whoever writes to it next, which could be the connection.
    if cause == :timeout, do: Transport.abort(socket)
  end

  defp count, do: PartitionSupervisor.partitions(__MODULE__)
  defp index(connection, count), do: :erlang.phash2(connection, count)
  defp name(index), do: {:via, PartitionSupervisor, {__MODULE__, index}}
end
