// Package awsemu is a stateful emulator of Auto Scaling, EC2 and EKS that speaks their wire protocols, so that the
// real SDK is always in the path.
//
//	cloud := awsemu.New(awsemu.Options{})
//	cloud.AddGroup(awsemu.GroupSpec{Name: "web", Types: []string{"m5.large"}, Max: 10})
//	client := autoscaling.NewFromConfig(cloud.Config()) // or httptest.NewServer(cloud)
//
// It starts no goroutines. Each request or inspection first replays what fell due since the last one, at the times
// when it fell due, so the outcome does not depend on how often anybody looks. It is deterministic, and works in
// virtual time.
//
// It follows the SDK's model and AWS's documentation, and was not compared with AWS itself. Where those are silent
// it offers a switch: see [Quirks]. Signatures are not verified, and there is one region and one account.
//
// Methods that set the scene panic when they name something that never existed, as that is a mistake in the test.
// An action is named as in IAM ("autoscaling:SetDesiredCapacity") or without its service ("SetDesiredCapacity").
package awsemu
