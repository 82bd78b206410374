defmodule Nearcast.Gate.Session do
  @moduledoc false
  # What the gate does with each packet of either dialect. Whatever concerns movement goes on to
  # the scene as it came.

  alias Nearcast.Gate.{Ledger, Login}
  alias Nearcast.Wire

  defstruct [:gate, :peer, :dialect, :cid, :player, :time_sync, seat: 1, ledger: Ledger.new()]

  @type t :: %__MODULE__{}
  @type cause :: atom() | {atom(), String.t()}

  @version 1
  @worth_retrying ~w(draining shutdown scene_down too_slow idle)a
  @unexplained_in_classic ~w(malformed too_large idle hello_timeout)a

  @doc "Gives the bytes to send back."
  @spec packet(t(), binary()) :: {:ok, iodata(), t()} | {:close, cause(), iodata(), t()}
  def packet(session, body) do
    case Wire.decode(body) do
      {:ok, packet} -> payload(session, packet[:payload], Map.get(packet, :id, 0), body)
      :error -> {:close, :malformed, [], session}
    end
  end

  @doc "Moves on to a later seat. Gives the bytes that undo the last one."
  @spec reseat(t(), pos_integer()) :: {iodata(), t()}
  def reseat(session, seat) do
    {unanswered, seen} = Ledger.outstanding(session.ledger)
    leaves = for cid <- seen, do: classic({:broadcast, %{event: {:player_leave, %{cid: cid}}}})
    errors = for id <- unanswered, do: error(id, "scene_changed")
    {[errors, leaves], %{session | seat: seat, ledger: Ledger.new()}}
  end

  @doc "Tells the client why it is being closed."
  @spec farewell(t(), cause()) :: iodata()
  def farewell(%{dialect: :compact}, cause) do
    Wire.frame(%{payload: {:goodbye, %{reason: text(cause), retry: cause in @worth_retrying}}})
  end

  def farewell(%{dialect: nil}, _cause), do: []
  def farewell(_session, cause) when cause in @unexplained_in_classic, do: []
  def farewell(_session, cause), do: error(0, text(cause))

  defp payload(session, {:heartbeat, _}, _id, body), do: {:ok, Wire.with_length(body), session}

  defp payload(%{time_sync: nil} = session, {:time_sync, _}, id, _body),
    do: {:ok, classic({:time_sync, %{}}, %{id: id}), %{session | time_sync: now()}}

  defp payload(session, {:time_sync, _}, _id, _body),
    do: input(%{session | time_sync: nil}, min(now() - session.time_sync, 60_000))

  defp payload(%{player: nil} = session, payload, id, _body), do: greet(session, payload, id)

  defp payload(session, {:game_message, message}, _id, _body) do
    send(session.player, {:game_message, :binary.copy(Map.get(message, :data, ""))})
    {:ok, [], session}
  end

  defp payload(%{dialect: :classic} = session, _payload, id, body),
    do: input(%{session | ledger: Ledger.asked(session.ledger, id)}, body)

  defp payload(session, {:command, _}, _id, body), do: input(session, body)

  defp payload(session, {:ping, ping}, _id, _body) do
    {sent, round_trip} = {Map.get(ping, :sent, 0), Map.get(ping, :round_trip_ms, 0)}
    input(session, {:ping, self(), session.seat, sent, round_trip})
  end

  defp payload(session, {:goodbye, _}, _id, _body), do: {:close, :left, [], session}
  defp payload(session, _from_a_later_version, _id, _body), do: {:ok, [], session}

  defp greet(session, {:entity_action, %{action: {:enter_scene, enter}}}, id) do
    credentials = %{dialect: :classic, cid: Map.get(enter, :cid, 0), peer: session.peer}

    case Login.enter(session.gate, credentials) do
      {:ok, cid, player, {x, y, z}} ->
        result = %{packet_id: id, entered: %{location: %{x: x, y: y, z: z}}}
        {:ok, classic({:result, result}), play(%{session | dialect: :classic}, cid, player)}

      {:error, cause} ->
        {:close, cause, error(id, text(cause)), session}
    end
  end

  defp greet(session, {:hello, %{version: @version} = hello}, _id) do
    session = %{session | dialect: :compact}
    credentials = %{dialect: :compact, token: Map.get(hello, :token, ""), peer: session.peer}

    case Login.resume(session.gate, Map.get(hello, :ticket, "")) ||
           Login.enter(session.gate, credentials) do
      {:ok, cid, player} -> {:ok, [], play(session, cid, player)}
      {:ok, cid, player, _location} -> {:ok, [], play(session, cid, player)}
      {:error, cause} -> {:close, cause, [], session}
    end
  end

  defp greet(session, {:hello, _}, _id) do
    cause = {:unknown_version, "unknown_version: this server speaks version #{@version}"}
    {:close, cause, [], %{session | dialect: :compact}}
  end

  defp greet(session, nil, id), do: {:ok, error(id, "unknown_payload"), session}
  defp greet(session, _payload, id), do: {:ok, error(id, "not_entered"), session}

  # The player names the seat before it answers, and packets that wait already belong to that seat.
  defp play(session, cid, player) do
    Process.monitor(player)
    receive do: ({:seat, seat} -> %{session | cid: cid, player: player, seat: seat})
  end

  defp input(session, input) do
    if session.player, do: send(session.player, {:input, session.seat, input})
    {:ok, [], session}
  end

  defp error(id, reason), do: classic({:result, %{packet_id: id, status_code: 1, reason: reason}})

  defp classic(payload, fields \\ %{}),
    do:
      Wire.frame(
        Map.merge(fields, %{timestamp: System.system_time(:millisecond), payload: payload})
      )

  defp text({_cause, text}), do: text
  defp text(cause), do: Atom.to_string(cause)
  defp now, do: System.monotonic_time(:millisecond)
end
