defmodule Nearcast.Gate.Acceptor do
  @moduledoc false
  # Accepts sockets for the listener that starts it, until the listening socket is closed.

  @back_off_ms 100

  @spec start_link(:gen_tcp.socket()) :: pid()
  def start_link(socket) do
    listener = self()
    spawn_link(fn -> accept(socket, listener) end)
  end

  defp accept(listening, listener) do
    case :gen_tcp.accept(listening) do
      {:ok, socket} ->
        hand_over(socket, listener)
        accept(listening, listener)

      # The client gave up first.
      {:error, reason} when reason in [:econnaborted, :econnreset, :enotconn] ->
        accept(listening, listener)

      # Those who wait stay in the kernel's backlog until something is freed.
      {:error, reason} when reason in [:emfile, :enfile, :enobufs, :enomem, :system_limit] ->
        Nearcast.Log.write(:error, :accept, nil, "cannot accept a connection: #{reason}")
        Process.sleep(@back_off_ms)
        accept(listening, listener)

      {:error, :closed} ->
        :ok
    end
  end

  defp hand_over(socket, listener) do
    with {:ok, {ip, _port}} <- :inet.peername(socket),
         {:ok, connection} <- GenServer.call(listener, {:admit, ip}, :infinity) do
      # If this fails the socket is dead, and the connection finds that out.
      :gen_tcp.controlling_process(socket, connection)
      send(connection, {:socket, socket})
    else
      _ -> :gen_tcp.close(socket)
    end
  end
end
