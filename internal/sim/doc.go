// Package sim runs the real autoscaler core with Plimsoll's provider in virtual time. A cloud's real SDK talks to
// its emulator, and the package plays the rest of the cluster: kubelets, the scheduler, workload controllers,
// disruption budgets and zonal volumes. A cloud takes part by having an entry in [Clouds].
//
//	synctest.Test(t, func(t *testing.T) {
//		cloud := awsemu.New(awsemu.Options{})
//		cloud.AddGroup(awsemu.GroupSpec{Name: "general", Types: []string{"m5.large"}, Max: 10})
//		s := sim.New(t, sim.Options{Cloud: cloud, Flags: []string{"--expander=price"}})
//		s.Start()
//		s.Deploy(sim.Workload{Name: "web", Replicas: 3, CPU: "1", Memory: "1Gi"})
//		if !s.RunUntil(5*time.Minute, s.AllRunning) {
//			t.Errorf("pods are pending: %v", s.Events())
//		}
//	})
//
// The cluster moves once a second, and only within Run and RunUntil. The core walks Go maps and breaks ties at
// random, so two runs of one script can differ in detail.
package sim
