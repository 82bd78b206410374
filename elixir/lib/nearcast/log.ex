defmodule Nearcast.Log do
  @moduledoc false
  # Logging that a crowd cannot flood: at most ten lines of each kind in ten seconds.

  require Logger

  @lines 10
  @window_s 10

  @spec create() :: atom()
  def create, do: :ets.new(__MODULE__, [:named_table, :public])

  @spec write(Logger.level(), term(), Nearcast.cid() | nil, String.t()) :: :ok
  def write(level, kind, cid, text) do
    window = Integer.floor_div(System.monotonic_time(:second), @window_s)
    count = :ets.update_counter(__MODULE__, {kind, window}, 1, {nil, 0})

    if count == 1,
      do: :ets.select_delete(__MODULE__, [{{{:_, :"$1"}, :_}, [{:<, :"$1", window}], [true]}])

    if count <= @lines do
      subject = if cid, do: "cid #{cid}: ", else: ""
      rest = if count == @lines, do: " (more like this are not logged for a while)", else: ""
      Logger.log(level, "nearcast: #{subject}#{text}#{rest}", cid: cid)
    end

    :ok
  end
end
