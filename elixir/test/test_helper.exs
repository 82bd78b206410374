Nearcast.Test.Cluster.start_distribution()

ExUnit.start(
  assert_receive_timeout: 5000,
  refute_receive_timeout: 150,
  capture_log: true,
  timeout: 120_000
)
