defmodule Nearcast.Scene.World do
  @moduledoc false
  # The native scene, its clock, and the packets that wait to cross to it with the next tick.
  # If the engine fails, the calling process exits.

  alias Nearcast.Engine

  defstruct [:engine, :handle, :origin, inbox: [], inbox_bytes: 0]

  @type t :: %__MODULE__{}
  @type entry :: {Nearcast.cid(), integer(), binary() | non_neg_integer()}

  @settings ~w(radius leave_radius planar max_visible tick_ms threads max_speed
               max_acceleration max_vertical_speed grace_ms bounds)a
  # Well below what a port takes in one request.
  @max_inbox_bytes 4_000_000
  @bytes_per_entry 64

  @spec new(map()) :: {:ok, t()} | {:error, atom()}
  def new(options) do
    engine = Engine.private(options.backend)
    settings = [authority: authority(options)] ++ Map.to_list(Map.take(options, @settings))

    with {:ok, handle} <- Engine.call(engine, :new_scene, [settings]) do
      origin = System.monotonic_time(:millisecond)
      {:ok, %__MODULE__{engine: engine, handle: handle, origin: origin}}
    end
  end

  @doc "The time on the clock that started at `origin`, which means something on this node only."
  @spec now(integer()) :: integer()
  def now(origin), do: System.monotonic_time(:millisecond) - origin

  @spec post(t(), entry()) :: t()
  def post(world, {_cid, _arrived, body} = entry) do
    bytes =
      world.inbox_bytes + @bytes_per_entry + if(is_binary(body), do: byte_size(body), else: 0)

    world = %{world | inbox: [entry | world.inbox], inbox_bytes: bytes}
    if bytes > @max_inbox_bytes, do: flush(world), else: world
  end

  @doc "Packets that came earlier take effect first."
  @spec order(t(), atom(), list()) :: {term(), t()}
  def order(world, order, args) do
    world = flush(world)
    {call(world, :order_scene, [order, args]), world}
  end

  @spec tick(t()) :: {tuple(), t()}
  def tick(world) do
    args = [System.system_time(:millisecond), :lists.reverse(world.inbox)]
    {:ok, report} = call(world, :tick_scene, args)
    {report, %{world | inbox: [], inbox_bytes: 0}}
  end

  defp flush(%{inbox: []} = world), do: world

  defp flush(world) do
    :ok = call(world, :feed_scene, [:lists.reverse(world.inbox)])
    %{world | inbox: [], inbox_bytes: 0}
  end

  defp call(world, function, args) do
    case Engine.call(world.engine, function, [world.handle, now(world.origin) | args]) do
      {:error, cause} when cause in [:backend_down, :stale_handle, :internal_error] ->
        exit({:shutdown, {:engine, cause}})

      result ->
        result
    end
  end

  defp authority(%{trust_clients: true}), do: :trust
  defp authority(%{report_only: true}), do: :report
  defp authority(_options), do: :enforce
end
