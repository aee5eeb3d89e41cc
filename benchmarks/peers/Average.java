// A running average per service in Kafka Streams, in memory and with no changelog.
// Arguments: BROKER TOPIC EVENTS. It prints the seconds from its first event to its last.

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import java.util.UUID;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

public class Average {
  public static class Rating {
    public String service_id;
    public double score;
  }

  public static void main(String[] arguments) {
    var reader = new ObjectMapper()
        .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Rating.class);
    long wanted = Long.parseLong(arguments[2]);
    var builder = new StreamsBuilder();
    builder.addStateStore(Stores.keyValueStoreBuilder(
        Stores.inMemoryKeyValueStore("totals"), Serdes.String(), Serdes.ByteArray()).withLoggingDisabled());
    // A category is in one partition, so this needs no repartitioning by service.
    builder.stream(arguments[1], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .process(() -> new Processor<byte[], byte[], Void, Void>() {
          KeyValueStore<String, byte[]> totals;
          long seen, started;

          public void init(ProcessorContext<Void, Void> context) {
            totals = context.getStateStore("totals");
          }

          public void process(Record<byte[], byte[]> record) {
            if (seen++ == 0) started = System.nanoTime();
            Rating rating;
            try {
              rating = reader.readValue(record.value());
            } catch (IOException error) {
              throw new UncheckedIOException(error);
            }
            byte[] stored = totals.get(rating.service_id);
            var total = ByteBuffer.wrap(stored == null ? new byte[16] : stored);
            total.putLong(0, total.getLong(0) + 1).putDouble(8, total.getDouble(8) + rating.score);
            totals.put(rating.service_id, total.array());
            if (seen == wanted) {
              System.out.println((System.nanoTime() - started) / 1e9);
              Runtime.getRuntime().halt(0);
            }
          }
        }, "totals");
    var settings = new Properties();
    settings.put("application.id", UUID.randomUUID().toString());
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("state.dir", "state");
    settings.put("max.partition.fetch.bytes", 4 << 20);
    new KafkaStreams(builder.build(), settings).start();
  }
}
