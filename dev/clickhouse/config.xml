<!-- For the embedded engine and for the server in ../compose.yaml. Both shards are this server, so a Distributed table
     sees each local row twice. -->
<clickhouse>
    <remote_servers>
        <two_shards>
            <shard>
                <replica>
                    <host>127.0.0.1</host>
                    <port from_env="CLICKHOUSE_SHARD_PORT"/>
                </replica>
            </shard>
            <shard>
                <replica>
                    <host>127.0.0.1</host>
                    <port from_env="CLICKHOUSE_SHARD_PORT"/>
                </replica>
            </shard>
        </two_shards>
    </remote_servers>
</clickhouse>
