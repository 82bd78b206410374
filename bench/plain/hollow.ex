defmodule Plain.Hollow do
  @moduledoc """
  The least that a server on `:gen_tcp` can do for classic clients. One process lets them in, drops
  what they send unread, and writes the same ready-made bytes to each in every tick.
  """

  alias Nearcast.Wire

  @tick_ms 100
  # What a tick brings to each of 200 players in `field`.
  @frame_bytes 1480

  @spec start() :: pid()
  def start do
    frame = Wire.frame(%{payload: {:game_message, %{data: :binary.copy("x", @frame_bytes)}}})
    hollow = spawn_link(fn -> loop(IO.iodata_to_binary(frame), []) end)
    {:ok, _} = :timer.send_interval(@tick_ms, hollow, :tick)
    hollow
  end

  @spec admit(pid(), :gen_tcp.socket()) :: pid()
  def admit(hollow, socket) do
    {:ok, <<size::32>>} = :gen_tcp.recv(socket, 4)
    {:ok, body} = :gen_tcp.recv(socket, size)
    {:ok, packet} = Wire.decode(body)
    result = %{packet_id: packet[:id] || 0, entered: %{location: %{z: 90.0}}}
    :ok = :gen_tcp.send(socket, Wire.frame(%{payload: {:result, result}}))
    send(hollow, {:admit, socket})
    hollow
  end

  @spec loop(binary(), [:gen_tcp.socket()]) :: no_return()
  defp loop(frame, sockets) do
    receive do
      :tick -> loop(frame, Enum.filter(sockets, &(:gen_tcp.send(&1, frame) == :ok)))
      {:admit, socket} -> loop(frame, [socket | sockets])
      _from_a_client -> loop(frame, sockets)
    end
  end
end
