package papar;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.mapreduce.security.TokenCache;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.client.api.YarnClient;

/** Submits jobs for client.py. When that hangs up, or dies, the running job is killed. */
public class Client extends Bridge {
  private static final long PATIENCE_MILLISECONDS = 30_000;

  private final Object submitting = new Object();
  private Job job;

  private Client() {
    super(new JobConf(), System.in, new FileOutputStream(FileDescriptor.out));
  }

  public static void main(String[] arguments) throws Exception {
    System.setOut(System.err);
    Client client = new Client();
    // A request may wait for the cluster for minutes, so another thread listens meanwhile.
    BlockingQueue<byte[][]> requests = new LinkedBlockingQueue<>();
    daemon(
        () -> {
          while (true) {
            client.reply(requests.take());
          }
        });
    try {
      for (byte[][] request; (request = client.receive()) != null; ) {
        requests.put(request);
      }
    } finally {
      daemon(client::kill).join(PATIENCE_MILLISECONDS);
    }
    System.exit(0);
  }

  @Override
  Object[] answer(String verb, byte[][] request) throws Exception {
    if (verb.equals("submit")) {
      return submit(request);
    } else if (verb.equals("poll")) {
      return poll();
    } else if (verb.equals("counters")) {
      return counters();
    }
    Path path = new Path(text(request[1]));
    FileSystem files = path.getFileSystem(conf);
    switch (verb) {
      case "qualify":
        return fields(files.makeQualified(path));
      case "mkdir":
        files.mkdirs(path.getParent());
        return fields(FileSystem.mkdirs(files, path, new FsPermission((short) 0700)));
      case "delete":
        return fields(files.delete(path, true));
      case "list":
        List<Object> entries = new ArrayList<>();
        for (FileStatus file : files.exists(path) ? files.listStatus(path) : new FileStatus[0]) {
          entries.add(file.getPath().getName());
          entries.add(file.getLen());
        }
        return entries.toArray();
      case "move":
        Path target = new Path(text(request[2]));
        return fields(target.getFileSystem(conf) == files && files.rename(path, target));
      default:
        return super.answer(verb, request);
    }
  }

  /** The request is pairs of a name and a value: an input, an archive, the output, or a property. */
  private Object[] submit(byte[][] request) throws Exception {
    Job next = Job.getInstance(conf);
    next.setJarByClass(Client.class);
    next.setInputFormatClass(Splits.class);
    next.setMapperClass(Task.Map.class);
    next.setPartitionerClass(Task.Route.class);
    next.setReducerClass(Task.Reduce.class);
    next.setOutputKeyClass(BytesWritable.class);
    next.setOutputValueClass(BytesWritable.class);
    LazyOutputFormat.setOutputFormatClass(next, TextOutputFormat.class);
    Splits.FILES.clear();
    for (int i = 1; i < request.length; i += 2) {
      String name = text(request[i]), value = text(request[i + 1]);
      if (name.equals("input")) {
        Splits.FILES.add(new Path(value));
      } else if (name.equals("output")) {
        FileOutputFormat.setOutputPath(next, new Path(value));
      } else if (name.equals("archive")) {
        int mark = value.lastIndexOf('#');
        URI archive = new Path(value.substring(0, mark)).toUri();
        next.addCacheArchive(new URI(archive + value.substring(mark)));
      } else {
        next.getConfiguration().set(name, value);
      }
    }
    TokenCache.obtainTokensForNamenodes(
        next.getCredentials(), Splits.FILES.toArray(new Path[0]), next.getConfiguration());
    synchronized (submitting) {
      next.submit();
      job = next;
    }
    return fields(job.getJobID(), job.getTrackingURL());
  }

  private Object[] poll() throws Exception {
    try {
      JobStatus status = job.getStatus();
      return fields(
          status.getState(), status.getMapProgress(), status.getReduceProgress(),
          status.getFailureInfo());
    } catch (IOException unknown) {
      // Once the master has gone, the history server is asked, which may not have the job.
      unknown.printStackTrace();
      try (YarnClient yarn = YarnClient.createYarnClient()) {
        yarn.init(job.getConfiguration());
        yarn.start();
        ApplicationReport report =
            yarn.getApplicationReport(TypeConverter.toYarn(job.getJobID()).getAppId());
        String end = report.getFinalApplicationStatus().name();
        return fields(end.equals("UNDEFINED") ? "RUNNING" : end, 0, 0, report.getDiagnostics());
      }
    }
  }

  private Object[] counters() {
    List<Object> fields = new ArrayList<>();
    Counters counters = null;
    try {
      counters = job.getCounters();
    } catch (IOException unknown) {
      unknown.printStackTrace();
    }
    for (CounterGroup group : counters == null ? new Counters() : counters) {
      for (Counter counter : group) {
        fields.add(counter.getName());
        fields.add(counter.getValue());
      }
    }
    return fields.toArray();
  }

  private void kill() throws Exception {
    synchronized (submitting) {
      if (job != null && !job.isComplete()) {
        job.killJob();
      }
    }
  }
}
