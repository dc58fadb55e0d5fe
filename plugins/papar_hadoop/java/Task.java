package papar;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskInputOutputContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** A mapper or a reducer. It starts task.py, and is that process's way to HDFS and the shuffle. */
public class Task extends Bridge {
  private final TaskInputOutputContext<? extends BinaryComparable, ? extends BinaryComparable,
      BytesWritable, BytesWritable> context;
  private volatile String lastLine = "";

  public static class Map extends Mapper<Text, Text, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      Task.run(context);
    }
  }

  public static class Reduce
      extends Reducer<BytesWritable, BytesWritable, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      Task.run(context);
    }
  }

  /** A key begins with its reducer's number. */
  public static class Route extends Partitioner<BytesWritable, BytesWritable> {
    @Override
    public int getPartition(BytesWritable key, BytesWritable value, int reducers) {
      return WritableComparator.readInt(key.getBytes(), 0);
    }
  }

  private Task(
      TaskInputOutputContext<? extends BinaryComparable, ? extends BinaryComparable,
          BytesWritable, BytesWritable> context,
      Process python) {
    super(context.getConfiguration(), python.getInputStream(), python.getOutputStream());
    this.context = context;
  }

  static void run(
      TaskInputOutputContext<? extends BinaryComparable, ? extends BinaryComparable,
          BytesWritable, BytesWritable> context)
      throws IOException, InterruptedException {
    Configuration conf = context.getConfiguration();
    // What a task writes there counts only if Hadoop commits this attempt.
    String folder = FileOutputFormat.getWorkOutputPath(context).toString();
    String attempt = context.getTaskAttemptID().toString();
    String problem;
    Process python = null;
    try {
      python =
          new ProcessBuilder(
                  conf.getRaw("papar.python"), "-P", "-m", "papar_hadoop.task",
                  conf.getRaw("papar.version"), conf.getRaw("papar.stage"), attempt, folder)
              .start();
      try (Task task = new Task(context, python)) {
        problem = task.serve(python);
      }
    } catch (IOException error) {
      problem = error.getMessage();
    } finally {
      if (python != null) {
        python.destroyForcibly();
      }
    }
    if (problem != null) {
      Path notes = new Path(conf.getRaw("papar.failures"));
      Path draft = new Path(notes, "." + attempt);
      try (OutputStream note = notes.getFileSystem(conf).create(draft)) {
        note.write(problem.getBytes(StandardCharsets.UTF_8));
      }
      notes.getFileSystem(conf).rename(draft, new Path(notes, attempt));
      throw new IOException(problem);
    }
  }

  /** Returns what went wrong, or null. */
  private String serve(Process python) throws InterruptedException {
    Thread logger = daemon(() -> log(python));
    // A plugin may compute for longer than Hadoop waits for a word from a task.
    daemon(
        () -> {
          while (!python.waitFor(1, TimeUnit.SECONDS)) {
            context.progress();
          }
        });
    try {
      for (byte[][] request; (request = receive()) != null; ) {
        reply(request);
      }
    } catch (IOException broken) {
      python.destroyForcibly();
    }
    int status = python.waitFor();
    logger.join(1000);
    return status == 0 ? null : "Python ended with status " + status + ": " + lastLine;
  }

  private void log(Process python) {
    InputStreamReader errors =
        new InputStreamReader(python.getErrorStream(), StandardCharsets.UTF_8);
    new BufferedReader(errors).lines().forEach(line -> System.err.println(lastLine = line));
  }

  @Override
  Object[] answer(String verb, byte[][] request) throws Exception {
    switch (verb) {
      case "next":
        return context.nextKeyValue()
            ? fields(bytes(context.getCurrentKey()), bytes(context.getCurrentValue()))
            : fields();
      case "emit":
        context.write(new BytesWritable(request[1]), new BytesWritable(request[2]));
        return fields();
      case "status":
        context.setStatus(text(request[1]));
        return fields();
      default:
        return super.answer(verb, request);
    }
  }

  private static byte[] bytes(BinaryComparable value) {
    return Arrays.copyOf(value.getBytes(), value.getLength());
  }
}
