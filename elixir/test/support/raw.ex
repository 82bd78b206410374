defmodule Nearcast.Test.Raw do
  @moduledoc false
  # A client that sends whatever it is told to.

  import ExUnit.Assertions

  alias Nearcast.Wire

  def connect(port, options \\ []) do
    {:ok, socket} =
      :gen_tcp.connect({127, 0, 0, 1}, port, [:binary, active: false, nodelay: true] ++ options)

    socket
  end

  def enter(port, cid, options \\ []) do
    socket = connect(port, options)
    :ok = :gen_tcp.send(socket, enter_scene(1, cid))
    assert {:result, %{packet_id: 1, entered: _}} = next(socket)
    socket
  end

  def enter_scene(id, cid), do: action(id, {:enter_scene, %{cid: cid}})

  def movement(id, vectors),
    do:
      action(
        id,
        {:movement, Map.new(vectors, fn {key, {x, y, z}} -> {key, %{x: x, y: y, z: z}} end)}
      )

  def action(id, action), do: Wire.frame(%{id: id, payload: {:entity_action, %{action: action}}})
  def heartbeat(text), do: Wire.frame(%{payload: {:heartbeat, %{timestamp: text}}})

  def next_body(socket) do
    with {:ok, <<size::32>>} <- :gen_tcp.recv(socket, 4, 5000),
         {:ok, body} <- :gen_tcp.recv(socket, size, 5000) do
      body
    else
      {:error, reason} when reason in [:closed, :econnreset] -> :closed
    end
  end

  def next(socket) do
    with body when is_binary(body) <- next_body(socket) do
      {:ok, %{payload: payload}} = Wire.decode(body)
      payload
    end
  end

  def ask(socket, bytes) do
    :ok = :gen_tcp.send(socket, bytes)
    next(socket)
  end
end
