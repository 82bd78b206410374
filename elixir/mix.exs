Code.require_file("mix/compile.nearcast.exs", __DIR__)

defmodule Nearcast.MixProject do
  use Mix.Project

  @spec project() :: keyword()
  def project do
    [
      app: :nearcast,
      version: "0.1.0",
      description: "The movement layer of an MMO server",
      elixir: "~> 1.14",
      compilers: [:nearcast] ++ Mix.compilers(),
      elixirc_paths: if(Mix.env() == :test, do: ["lib", "test/support"], else: ["lib"]),
      # A source package carries the Rust workspace inside it.
      workspace: Path.expand(if(File.dir?("#{__DIR__}/rust"), do: "rust", else: ".."), __DIR__),
      deps: []
    ]
  end

  @spec application() :: keyword()
  def application do
    [mod: {Nearcast.Application, []}, extra_applications: [:logger, :crypto, :ssl, :inets]]
  end
end
