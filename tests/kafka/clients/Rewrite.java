import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.record.internal.MemoryRecords;

/** Reads record batches with the Java client's code, and writes each again as that client would. */
public class Rewrite {
    public static void main(String[] arguments) throws Exception {
        var output = Channels.newChannel(System.out);
        var input = MemoryRecords.readableRecords(ByteBuffer.wrap(System.in.readAllBytes()));
        for (var batch : input.batches()) {
            batch.ensureValid();
            var builder = MemoryRecords.builder(
                ByteBuffer.allocate(1024), batch.magic(),
                Compression.of(batch.compressionType()).build(), TimestampType.CREATE_TIME,
                batch.baseOffset(), -1, batch.producerId(), batch.producerEpoch(),
                batch.baseSequence(), batch.isTransactional(), -1);
            for (var record : batch) {
                builder.append(record);
            }
            output.write(builder.build().buffer());
        }
        System.out.flush();
    }
}
