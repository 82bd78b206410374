defmodule Nearcast.Gate.AdmissionTest do
  use Nearcast.Test.Case, async: true

  import ExUnit.CaptureLog

  alias Nearcast.{Gate, Token}

  @secret "at least sixteen bytes"

  defmodule Doorman do
    def authenticate(%{dialect: :classic, cid: cid, peer: {127, 0, 0, 1}}) when cid > 0,
      do: {:ok, cid}

    def authenticate(%{dialect: :classic}), do: {:error, "who are you?"}
    def authenticate(%{token: "open " <> cid}), do: {:ok, String.to_integer(cid), :vip}
    def authenticate(%{token: token}), do: {:ok, _} = token
    def join(_cid, :vip), do: {:ok, nil, location: {1, 2, 3}}
    def join(_cid, nil), do: {:ok, nil}
  end

  defp refusal(port, options) do
    {:ok, client} = TestClient.connect(port, options)
    assert_receive {^client, event}
    assert_receive {^client, :closed}
    with {:result, 1, {:error, reason}} <- event, do: {:goodbye, reason}
  end

  test "a token that another language has minted is let in, and no other" do
    port = start_gate(start_scene(), token_secret: @secret)
    cid = -unique()

    mint =
      ~S'claims=$1.$(($(date +%s) + 60)); printf %s.%s $claims $(printf %s $claims | openssl dgst -sha256 -r -hmac "$0" | cut -d" " -f1)'

    {token, 0} = System.cmd("sh", ["-c", mint, @secret, "#{cid}"])
    {:ok, client} = TestClient.connect(port, token: token)
    assert_receive {^client, {:entered, ^cid, _}}
    assert refusal(port, token: Token.sign(1, @secret, -1)) == {:goodbye, "token_expired"}
    assert refusal(port, token: Token.sign(1, "another secret", 60)) == {:goodbye, "bad_token"}
    assert refusal(port, token: "") == {:goodbye, "bad_token"}
    assert refusal(port, cid: cid) == {:goodbye, "token_required"}
    refute_received {^client, :closed}
  end

  test "no damaged token verifies" do
    :rand.seed(:exsss, 1)
    token = Token.sign(42, @secret, 600)

    for _ <- 1..rounds(20_000),
        damaged = mangle(token),
        damaged != token,
        do: assert(Token.verify(damaged, @secret) == {:error, :bad_token})
  end

  test "the handler decides, and its crash logs no token" do
    port = start_gate(start_scene(), handler: Doorman)
    cid = unique()
    {:ok, client} = TestClient.connect(port, token: "open #{cid}")
    assert_receive {^client, {:entered, ^cid, {1.0, 2.0, 3.0}}}
    enter(port, unique())
    assert refusal(port, cid: -1) == {:goodbye, "who are you?"}
    log = capture_log(fn -> assert refusal(port, token: "hunter2") == {:goodbye, "crashed"} end)
    assert log =~ "Doorman.authenticate failed: MatchError"
    refute log =~ "hunter2"
  end

  test "beyond loopback a gate needs authentication, or to be told that it has none" do
    open = [scene: :town, ip: {0, 0, 0, 0}]
    assert {:error, :ip, "is beyond loopback" <> _} = Gate.validate(open ++ [handler: Game])

    for guard <- [[handler: Doorman], [token_secret: @secret], [allow_unauthenticated: true]],
        do: assert({:ok, _} = Gate.validate(open ++ guard))
  end

  test "a bad option is named, and a secret is not shown" do
    assert_raise ArgumentError, ~r/:prot is not one of the options: scene, port/, fn ->
      Gate.start_link(scene: :a, prot: 1)
    end

    assert_raise ArgumentError, ":token_secret must be at least 16 bytes", fn ->
      Gate.start_link(scene: :a, token_secret: "short")
    end

    assert_raise ArgumentError, ":name is required", fn -> Nearcast.Scene.start_link([]) end

    assert_raise ArgumentError, ~r/:leave_radius must be at least/, fn ->
      Nearcast.Scene.start_link(name: :a, leave_radius: 10)
    end
  end

  test "a client is told when its scene is down" do
    assert refusal(start_gate(:nowhere), token: "#{unique()}") == {:goodbye, "scene_down"}
  end
end
