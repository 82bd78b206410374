defmodule Nearcast.Gate.Courier do
  @moduledoc false
  # Writes a tick's frames to many sockets. There is one for each scheduler.
  #
  # Waking a connection's own process for each frame costs about as much again as all the rest
  # that the VM does for a player. A courier that has fallen behind joins the waiting ticks into
  # one write per client, so an overloaded node answers later but queues no more.
  #
  # A classic client must be told to forget its last seat before it hears of the next, and only its
  # connection can do that. So its frames are held until the connection releases their seat, and
  # the connection gets notes of what was written, many at a time.

  use GenServer

  alias Nearcast.Gate.{Ledger, Transport}

  @typedoc "A connection, the number of its seat, and what a scene has for it in either dialect."
  @type frame :: {pid(), pos_integer(), iodata() | {iodata(), [Ledger.note()]}}

  @notes_at_a_time 32
  @no_notes {0, []}
  @no_seat 0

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

  @doc "Lets the caller's classic frames for `seat` be written."
  @spec release(pid(), pos_integer()) :: :ok
  def release(courier, seat), do: GenServer.cast(courier, {:release, self(), seat})

  @doc "Holds the caller's classic frames again, and gives all the notes that it has not read."
  @spec recall(pid()) :: [Ledger.note()]
  def recall(courier) do
    newest = GenServer.call(courier, :recall, :infinity)
    newest ++ sent_notes([])
  end

  @spec deliver([frame()]) :: :ok
  def deliver(frames) do
    count = count()

    frames
    |> Enum.group_by(&index(elem(&1, 0), count))
    |> Enum.each(fn {index, frames} -> GenServer.cast(name(index), {:frames, frames}) end)
  end

  # The process dictionary maps a connection to its socket, its transport, its latest seat, its
  # notes and its held frames. A map of thousands would cost several cache misses for each frame.
  @impl true
  @spec init(nil) :: {:ok, nil}
  def init(nil), do: {:ok, nil}

  @impl true
  @spec handle_call(term(), GenServer.from(), nil) :: {:reply, :ok | [Ledger.note()], nil}
  def handle_call({:hire, socket, transport}, {connection, _}, nil) do
    Process.monitor(connection)
    Process.put(connection, {socket, transport, @no_seat, @no_notes, []})
    {:reply, :ok, nil}
  end

  def handle_call(:recall, {connection, _}, nil) do
    case Process.get(connection) do
      nil ->
        {:reply, [], nil}

      {socket, transport, _seat, {_count, notes}, held} ->
        Process.put(connection, {socket, transport, @no_seat, @no_notes, held})
        {:reply, notes, nil}
    end
  end

  def handle_call(:dismiss, {connection, _}, nil) do
    Process.delete(connection)
    {:reply, :ok, nil}
  end

  @impl true
  @spec handle_cast({:frames, [frame()]} | {:release, pid(), pos_integer()}, nil) ::
          {:noreply, nil}
  def handle_cast({:release, connection, seat}, nil) do
    with {socket, transport, _seat, notes, held} <- Process.get(connection) do
      Process.put(connection, {socket, transport, seat, notes, []})
      write(Enum.reverse(held))
    end

    {:noreply, nil}
  end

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
    do: write([{connection, seat, join(first, second)} | frames])

  defp write([{connection, _seat, _bytes} = frame | frames]) do
    write(frame, Process.get(connection))
    write(frames)
  end

  defp write({connection, seat, bytes}, nil), do: send(connection, {:deliver, seat, bytes})

  # A seat's first frame has the client forget all, so nothing older may follow it.
  defp write({_connection, seat, _bytes}, {_, _, latest, _, _}) when seat < latest, do: nil

  defp write({connection, seat, {bytes, new}}, {socket, transport, seat, notes, held}) do
    if new != [] do
      notes = add_notes(connection, notes, new)
      Process.put(connection, {socket, transport, seat, notes, held})
    end

    transmit(connection, transport, bytes)
  end

  defp write({connection, _seat, {_, _}} = frame, {socket, transport, latest, notes, held}),
    do: Process.put(connection, {socket, transport, latest, notes, [frame | held]})

  defp write({connection, seat, bytes}, {socket, transport, latest, notes, held}) do
    if seat > latest, do: Process.put(connection, {socket, transport, seat, notes, held})
    transmit(connection, transport, bytes)
  end

  defp join({first, older}, {second, newer}), do: {[first, second], newer ++ older}
  defp join(first, second), do: [first, second]

  defp add_notes(_connection, {count, notes}, new) when count < @notes_at_a_time,
    do: {count + length(new), new ++ notes}

  defp add_notes(connection, {_count, notes}, new) do
    send(connection, {:written, new ++ notes})
    @no_notes
  end

  defp sent_notes(older) do
    receive do
      {:written, notes} -> sent_notes(notes ++ older)
    after
      0 -> older
    end
  end

  defp transmit(connection, transport, bytes) do
    with {:error, cause} <- Transport.write(transport, bytes), do: fail(connection, cause)
  end

  defp fail(connection, cause) do
    {socket, _transport, _seat, _notes, _held} = Process.delete(connection)
    send(connection, {:close, if(cause == :timeout, do: :too_slow, else: :dropped)})
    # A full socket suspends whoever writes to it next, which could be the connection.
    if cause == :timeout, do: Transport.abort(socket)
  end

  defp count, do: PartitionSupervisor.partitions(__MODULE__)
  defp index(connection, count), do: :erlang.phash2(connection, count)
  defp name(index), do: {:via, PartitionSupervisor, {__MODULE__, index}}
end
