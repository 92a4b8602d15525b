import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what managed clusters refuse. How much depends on the start of the topic's name. */
public class ManagedPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata topic) {
        if (topic.topic().startsWith("closed")) {
            throw new PolicyViolationException("Topics are made by the platform team");
        }
        for (Map.Entry<String, String> setting : topic.configs().entrySet()) {
            String name = setting.getKey();
            if (name.equals("segment.bytes") && Long.parseLong(setting.getValue()) < 50 << 20) {
                throw new PolicyViolationException("segment.bytes is too small");
            }
            boolean isBasic = name.equals("cleanup.policy") || name.startsWith("retention.");
            if (topic.topic().startsWith("serverless") && !isBasic) {
                throw new PolicyViolationException(name + " cannot be set");
            }
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
