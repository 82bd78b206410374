defmodule Nearcast.Gate.Connection do
  @moduledoc false
  # One client's socket: reading within limits, writing without waiting, and closing for a cause.
  #
  # The socket pauses after a few reads, and is read again only when the client's rate allows it
  # and its player has caught up. So no mailbox grows with what a client sends.

  @behaviour :gen_server

  alias Nearcast.Gate.{Courier, Inlet, Ledger, Session, Transport}

  defstruct [
    :socket,
    :transport,
    :session,
    :inlet,
    :heard,
    :courier,
    released: false,
    paused: false,
    slowed: false
  ]

  @type state :: %__MODULE__{}

  @linger_ms 1000
  @routine ~w(left dropped draining resumed replaced shutdown kicked)a

  @spec child_spec({map(), :inet.ip_address()}) :: Supervisor.child_spec()
  def child_spec(arg),
    do: %{
      id: __MODULE__,
      start: {:gen_server, :start_link, [__MODULE__, arg, []]},
      restart: :temporary
    }

  @impl true
  @spec init({map(), :inet.ip_address()}) :: {:ok, state()}
  def init({gate, peer}) do
    Process.flag(:trap_exit, true)
    Process.send_after(self(), :hello_due, gate.hello_timeout_ms + 1)
    Process.send_after(self(), :check_idle, gate.idle_timeout_ms)
    inlet = Inlet.new(gate.max_packets_per_second, now())
    {:ok, %__MODULE__{session: %Session{gate: gate, peer: peer}, inlet: inlet, heard: now()}}
  end

  @impl true
  @spec handle_info(term(), state()) :: {:noreply, state()} | {:stop, term(), state()}
  def handle_info({:deliver, seat, {bytes, notes}}, %{session: %{seat: seat}} = state),
    do: write(noted(state, notes), bytes)

  def handle_info({:deliver, seat, bytes}, %{session: %{seat: seat}} = state),
    do: write(state, bytes)

  def handle_info({:deliver, _earlier_seat, _bytes}, state), do: {:noreply, state}

  def handle_info({:written, notes}, state), do: {:noreply, noted(state, notes)}

  def handle_info({:seat, seat}, state) do
    state = if state.released, do: noted(state, Courier.recall(state.courier)), else: state
    {bytes, session} = Session.reseat(state.session, seat)
    write(%{state | session: session, released: false}, bytes)
  end

  def handle_info({:pong, seat, sent, time}, %{session: %{seat: seat}} = state),
    do: write(state, Nearcast.Wire.frame(%{payload: {:pong, %{sent: sent, time: time}}}))

  def handle_info({:socket, socket}, %{session: %{gate: gate}} = state) do
    case Transport.open(socket, gate) do
      # A WebSocket's handshake has the socket active already.
      {:ok, transport} when gate.websocket ->
        {:noreply, opened(state, socket, transport)}

      {:ok, transport} ->
        activate(opened(state, socket, transport))

      {:error, reason} ->
        close(state, {:bad_handshake, inspect(reason)})
    end
  end

  def handle_info(:caught_up, state), do: activate(state)
  def handle_info(:rate_allows, state), do: read(%{state | slowed: false, heard: now()}, [])

  def handle_info(:hello_due, %{session: %{player: nil}} = state),
    do: close(state, :hello_timeout)

  def handle_info(:check_idle, state) do
    left = state.heard + state.session.gate.idle_timeout_ms - now()
    Process.send_after(self(), :check_idle, max(left, 100))
    if left <= 0 and not state.slowed, do: close(state, :idle), else: {:noreply, state}
  end

  # A classic client cannot resume, so it plays on for as long as the node runs.
  def handle_info(:drain, %{session: %{dialect: dialect}} = state) when dialect != :classic,
    do: close(state, :draining)

  def handle_info({:close, cause}, state), do: close(state, cause)

  def handle_info({:DOWN, _monitor, :process, _player_or_courier, _reason}, state),
    do: close(state, :crashed)

  def handle_info(_message, %{transport: nil} = state), do: {:noreply, state}

  def handle_info(message, state) do
    case Transport.read(state.transport, message) do
      {:data, bytes, size, transport} ->
        inlet = Inlet.add(state.inlet, bytes, size)
        read(%{state | transport: transport, inlet: inlet, heard: now()}, [])

      :paused ->
        read(%{state | paused: true}, [])

      {:closed, cause} ->
        close(state, cause)

      :unknown ->
        {:noreply, state}
    end
  end

  @impl true
  @spec handle_call(term(), GenServer.from(), state()) ::
          {:reply, {:error, :unsupported}, state()}
  def handle_call(_request, _from, state), do: {:reply, {:error, :unsupported}, state}

  @impl true
  @spec handle_cast(term(), state()) :: {:noreply, state()}
  def handle_cast(_request, state), do: {:noreply, state}

  @impl true
  @spec terminate(term(), state()) :: :ok
  def terminate({:shutdown, _cause}, _state), do: :ok

  def terminate(reason, state) do
    close(state, if(reason == :shutdown, do: :shutdown, else: :crashed))
    :ok
  end

  # Keeps a token out of a crash report.
  @impl true
  @spec format_status(status) :: status
        when status: %{optional(:log) => list(), optional(:message | :reason | :state) => term()}
  def format_status(status),
    do: Map.merge(status, Map.take(%{state: :hidden, message: :hidden}, Map.keys(status)))

  # Writing to TLS is a call to another process, which a courier should not wait for.
  defp opened(state, socket, transport) do
    courier = unless state.session.gate.secrets.().tls, do: Courier.hire(socket, transport)
    %{state | socket: socket, transport: transport, courier: courier}
  end

  defp read(%{slowed: true} = state, _replies), do: {:noreply, state}

  defp read(state, replies) do
    case Inlet.take(state.inlet, now()) do
      {:frame, body, inlet} ->
        case Session.packet(state.session, body) do
          {:ok, reply, session} ->
            read(%{state | inlet: inlet, session: session}, [replies, reply])

          {:close, cause, reply, session} ->
            close(%{state | session: session}, cause, [replies, reply])
        end

      {:wait, ms, inlet} ->
        Process.send_after(self(), :rate_allows, ms)
        write(%{state | inlet: inlet, slowed: true}, replies)

      {:empty, inlet} ->
        if state.paused, do: catch_up(state.session.player)
        write(%{state | inlet: inlet, paused: false}, replies)

      :too_large ->
        close(state, :too_large, replies)
    end
  end

  defp catch_up(nil), do: send(self(), :caught_up)
  defp catch_up(player), do: send(player, {:catch_up, self()})

  defp activate(state) do
    if Transport.activate(state.transport) == :ok,
      do: {:noreply, state},
      else: close(state, :dropped)
  end

  defp write(state, bytes) do
    case IO.iodata_length(bytes) == 0 or Transport.write(state.transport, bytes) do
      {:error, :timeout} -> close(state, :too_slow)
      # A goodbye may be waiting in the mailbox.
      {:error, _reason} -> close_after_mail(state)
      _sent -> {:noreply, release(state)}
    end
  end

  # The first write in a classic client's seat is the one that its frames have to follow.
  defp release(%{session: %{dialect: :classic, seat: seat}, courier: courier} = state)
       when courier != nil and not state.released do
    Courier.release(courier, seat)
    %{state | released: true}
  end

  defp release(state), do: state

  defp noted(%{session: session} = state, notes),
    do: %{state | session: %{session | ledger: Ledger.told(session.ledger, notes)}}

  defp close_after_mail(state) do
    send(self(), {:close, :dropped})
    {:noreply, state}
  end

  defp close(%{session: session} = state, cause, replies \\ []) do
    name = with {name, _text} <- cause, do: name
    Nearcast.Stats.closed(session.gate.scene, name, session.cid)

    if name not in @routine do
      detail = with {:bad_handshake, detail} <- cause, do: " #{detail}", else: (_ -> "")

      Nearcast.Log.write(
        :info,
        name,
        session.cid,
        "closed #{:inet.ntoa(session.peer)}: #{name}#{detail}"
      )
    end

    if state.transport do
      last_words =
        if name in [:dropped, :too_slow],
          do: [],
          else: [replies, Session.farewell(session, cause)]

      hang_up(state, last_words, name not in [:left, :malformed, :too_large])
    end

    {:stop, {:shutdown, name}, state}
  end

  # Closing over unread bytes resets the connection, which can lose the last words. So the client
  # gets a moment to hang up first. What it has not taken by then is dropped, or the VM would
  # keep the socket for as long as the client cared not to read.
  defp hang_up(state, last_words, linger?) do
    speaks? = IO.iodata_length(last_words) > 0
    if speaks? and state.courier != nil, do: Courier.dismiss(state.courier)

    if speaks? and Transport.write(state.transport, last_words) == :ok do
      Transport.finish(state.transport)
      if linger?, do: await_close(state.transport, now() + @linger_ms)
    end

    with {:ok, [send_pend: pending]} when pending > 0 <-
           :inet.getstat(state.socket, [:send_pend]),
         do: Transport.abort(state.socket)
  end

  defp await_close(transport, deadline) do
    receive do
      message ->
        if now() < deadline and not match?({:closed, _}, Transport.read(transport, message)),
          do: await_close(transport, deadline)
    after
      max(deadline - now(), 0) -> nil
    end
  end

  defp now, do: System.monotonic_time(:millisecond)
end
